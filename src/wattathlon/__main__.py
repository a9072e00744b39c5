from wattathlon.cli import main

main()
