"""Every write: resolve, check, record, dispatch, confirm."""
