"""One module for each motion format. `fumarole.io.registry` lists them."""
