from fuzzsweep.pipeline.cli import main

main()
