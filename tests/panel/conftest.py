from support.panels import rs485

__all__ = ["rs485"]
