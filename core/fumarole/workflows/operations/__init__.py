"""Operations results for a project, computed through its cache."""
