from spwn.cli.main import main

main()
