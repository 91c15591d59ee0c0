//! Finds a kernel's Rust: its declaration, and the functions of its family that it calls.
//!
//! It reads text, and relies on rustfmt's layout: a top-level item starts and ends in column 0.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::Regex;
use xshell::Shell;

use crate::root;

struct Item {
    file: PathBuf,
    text: String,
}

/// The Rust of the kernel with this name, each item under the name of its file.
pub fn of_kernel(sh: &Shell, name: &str) -> Result<String> {
    let folder = root().join("kernels-gpu/src");
    let mut items = items(sh, &folder)?;
    let position = |items: &[Item], pattern: String| -> Result<_> {
        let pattern = Regex::new(&pattern)?;
        Ok(items.iter().position(|item| pattern.is_match(&item.text)))
    };
    // A macro may declare a kernel from its name alone.
    let declared =
        position(&items, format!(r"fn {name}\("))?.or(position(&items, format!(r"[ (]{name}[,;)]"))?);
    let mut shown = vec![items.remove(declared.with_context(|| format!("no source declares {name}"))?)];
    let (own, family) = (
        shown[0].file.clone(),
        shown[0].file.parent().filter(|&parent| parent != folder).map(Path::to_owned),
    );
    items.retain(|item| item.file == own || item.file.parent() == family.as_deref());

    let call = Regex::new(r"(?m)//.*|(?:[^.\w]|^)(\w+)(?:(?:::<.*>)?\(|! \{)")?;
    let mut next = 0;
    while let Some(code) = shown.get(next).map(|item| item.text.clone()) {
        for callee in call.captures_iter(&code).filter_map(|found| found.get(1)) {
            let defined =
                position(&items, format!(r"(?m)^(\w[\w ]* )?(fn|macro_rules!) {}\b", callee.as_str()))?;
            shown.extend(defined.map(|index| items.remove(index)));
        }
        next += 1;
    }
    let show = |item: &Item| {
        format!("// {}\n{}", item.file.strip_prefix(root()).unwrap_or(&item.file).display(), item.text)
    };
    Ok(shown.iter().map(show).collect::<Vec<_>>().join("\n"))
}

/// Every top-level item with a body, in the files under `path`.
fn items(sh: &Shell, path: &Path) -> Result<Vec<Item>> {
    if path.is_dir() {
        let nested = sh.read_dir(path)?.iter().map(|entry| items(sh, entry)).collect::<Result<Vec<_>>>()?;
        return Ok(nested.into_iter().flatten().collect());
    }
    let item = Regex::new(r"(?m)^(?:[/#].*\n)*\w.*[{(]\n(?:(?:[ )].*)?\n)*\}\n")?;
    Ok(item
        .find_iter(&sh.read_file(path)?)
        .map(|text| Item { file: path.into(), text: text.as_str().into() })
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_comes_with_what_it_calls_and_nothing_else() {
        let sh = Shell::new().unwrap();
        let transform = of_kernel(&sh, "transform").unwrap();
        assert!(transform.contains("fn fused") && transform.contains("fn report"), "{transform}");
        assert!(!transform.contains("fn blocked"), "{transform}");
        assert!(of_kernel(&sh, "chase_ca").unwrap().contains("fn walk"));
    }
}
