from slimeneat.cli import main

main()
