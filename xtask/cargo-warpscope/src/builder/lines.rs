//! Finds the line of the crate's own source behind a PTX statement.
//!
//! A `.loc` directive names only the innermost function, which for most loads and stores is in `core`.
//! Its `inlined_at` leads to an earlier directive, for the call.

use std::collections::HashMap;
use std::path::Path;

use crate::ptx::Place;

/// Line directives, with the file in a comment. Every crate has a `src/lib.rs`, so this one's paths get a mark.
pub const FLAGS: [&str; 4] = [
    "-Cdebuginfo=line-directives-only",
    "-Zverbose-asm",
    "--remap-path-prefix==own:",
    "--remap-path-scope=debuginfo",
];
const MARK: &str = "own:";

/// Reads a module's directives, in order.
pub struct Lines<'a> {
    workspace: &'a Path,
    /// The place that each file, line and column last stood for. PTX has no other name for a call.
    places: HashMap<String, Option<Place>>,
}

impl<'a> Lines<'a> {
    pub fn new(workspace: &'a Path) -> Self {
        Self { workspace, places: HashMap::new() }
    }

    /// The innermost place in the crate that the next directive comes from.
    pub fn place(&mut self, directive: &str) -> Option<Place> {
        let (operands, comment) = directive.split_once("// ")?;
        let position_after = |word| Some(operands.split_once(word)?.1.split(',').next()?.trim());
        let caller = || self.places.get(position_after("inlined_at")?)?.clone();
        let place = self.own_place(comment).or_else(caller);
        self.places.insert(position_after(".loc")?.into(), place.clone());
        place
    }

    /// The place that a comment names, if it is in the crate.
    fn own_place(&self, comment: &str) -> Option<Place> {
        let (rest, column) = comment.strip_prefix(MARK)?.rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':')?;
        // Code that was merged from several lines has line 0.
        let line = line.parse().ok().filter(|&line| line > 0)?;
        Some(Place { file: self.workspace.join(file.get(1..)?), line, column: column.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_frame_of_the_crate_is_chosen() {
        let mut lines = Lines::new(Path::new("/a b"));
        let mut place = |position: &str, caller: &str, comment: &str| {
            lines.place(&format!("\t.loc\t{position}, function_name $L, inlined_at {caller} // {comment}"))
        };
        let own = Some(Place { file: "/a b/src/x y.rs".into(), line: 17, column: 9 });
        assert_eq!(place("2 9 1", "3 1 1", "src/lib.rs:9:1"), None);
        assert_eq!(place("1 17 9", "2 9 1", "own:/src/x y.rs:17:9"), own);
        assert_eq!(place("2 9 1", "1 17 9", "src/lib.rs:9:1"), own);
        assert_eq!(place("4 5 6", "2 9 1", "src/ptr.rs:5:6"), own);
        assert_eq!(place("1 0 9", "1 17 9", "own:/src/x y.rs:0:9"), own);
        assert_eq!(lines.place("\t.loc\t5 29 11    // own:/src/lib.rs:29:11").unwrap().line, 29);
        assert_eq!(lines.place("\t.loc\t5 0 0    // own:/src/lib.rs:0:0"), None);
    }
}
