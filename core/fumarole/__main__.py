from fumarole.cli import main

main()
