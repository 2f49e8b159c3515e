//! Bulk-synchronous one-sided communication.
