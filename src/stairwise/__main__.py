from stairwise.cli import main

main()
