//! Collectives on the whole context and on groups.
