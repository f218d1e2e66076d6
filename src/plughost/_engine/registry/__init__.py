"""Operations and the one registry that holds them."""
