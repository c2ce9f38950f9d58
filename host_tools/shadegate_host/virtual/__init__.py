"""A virtual Pi: stand-ins for the picamera2, lgpio, evdev and spidev modules, and a clock."""
