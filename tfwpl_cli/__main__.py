from tfwpl_cli.app import main

main()
