//! The names that a caller is allowed to ask for.

use crate::error::{invalid, not_allowed, quoted};
use crate::{Constraints, Error, Name, Result, Subtree};

/// A list of subtrees. Unlike name constraints, it refuses a kind of name that it does not list.
#[derive(Clone, Debug)]
pub struct PermittedNames(Constraints);

impl PermittedNames {
    /// Reads subtrees, which are written as name constraints are.
    ///
    /// # Errors
    /// Fails if there is none, or one is malformed.
    pub fn parse(subtrees: &[String]) -> Result<Self> {
        if subtrees.is_empty() {
            return Err(invalid!("no name is permitted; list at least one"));
        }
        Constraints::parse(subtrees, &[]).map(Self)
    }

    /// Returns its subtrees.
    pub fn subtrees(&self) -> &[Subtree] {
        &self.0.permitted
    }

    /// Checks a name. `whose` names the holder of the list in the error.
    ///
    /// # Errors
    /// Fails unless all that the name stands for is in one of the subtrees.
    pub fn check(&self, name: &Name, whose: &str) -> Result<()> {
        if !self
            .subtrees()
            .iter()
            .any(|one| one.family() == name.family())
        {
            return Err(not_allowed!(
                "{whose} does not permit the name {}, nor any of its kind",
                quoted(&name.to_string())
            ));
        }
        self.0
            .check(std::slice::from_ref(name), whose)
            .map_err(Error::into_refusal)
    }
}
