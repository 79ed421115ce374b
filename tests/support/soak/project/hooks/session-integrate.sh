# It takes a moment, so that sessions gather into a batch meanwhile.
sleep 0.3
test ! -e flaws
