from multimodal_uselecdeb.cli.main import main

main()
