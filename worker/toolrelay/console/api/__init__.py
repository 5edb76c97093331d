"""The JSON that the page asks for, with a module for each screen."""
