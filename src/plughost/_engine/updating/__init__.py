"""Changes to the installed set that the user reviews first: upgrade, rollback, lock and sync."""
