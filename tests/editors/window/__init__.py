"""The extension's flows, in one VS Code window. Each test has a project of its own."""
