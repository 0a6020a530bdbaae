"""The language server: LSP types, file watching and the live runs. The only importer of pygls."""
