"""From a user's file, folder or lists to `Rows`."""
