//! Serial numbers as tools print them.
