"""OSDP over RS-485, on libosdp: the door as a panel's reader, and as a reader's panel."""
