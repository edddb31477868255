from imessage_hub.cli.main import main

main()
