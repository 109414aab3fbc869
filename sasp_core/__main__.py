from sasp_core.cli import main

main()
