"""These figures say whether people agree, with each other and with themselves."""
