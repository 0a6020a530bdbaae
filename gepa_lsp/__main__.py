from gepa_lsp.cli import main

main(prog_name="gepa-lsp")
