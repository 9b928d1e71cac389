"""Files and other libraries' conventions."""
