from selfreport.cli.main import main

main()
