from licensestream.cli.main import main

main()
