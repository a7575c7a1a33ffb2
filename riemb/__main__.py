from riemb.cli import main

main()
