python3 -B -c 'from greet import greet; print("greet() gives", repr(greet("world")))'
