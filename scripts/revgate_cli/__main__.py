from revgate_cli.main import main

main()
