from blrcheck.cli import main

main()
