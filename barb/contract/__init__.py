"""What every front end sees: cards, events and the backend that supplies them."""
