//! What lpfrun and the processes of its job share.
