"""Many tables from run to run: the config, the sources of loads, their judging, the store and notices."""
