"""Recording games and showing them."""

from slimeneat.errors import require_pygame_ce

require_pygame_ce()
