//! Reads a PTX module as functions and statements.

use std::fmt::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The file's absolute path.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, or 0 for a whole line.
    pub column: usize,
}

/// Prints as `file:line`, with the file relative to the working folder if it is in there.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let here = std::env::current_dir().unwrap_or_default();
        write!(f, "{}:{}", self.file.strip_prefix(here).unwrap_or(&self.file).display(), self.line)
    }
}

/// A line of a function's body that is an instruction or a label.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Its line in the module, counted from 1.
    pub line: usize,
    /// Without its comment, and with single spaces.
    pub text: String,
    /// Where it came from, if the compiler kept that.
    pub place: Option<Place>,
}

impl Statement {
    /// The opcode and then the operands, without the predicate.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split([' ', ',', ';', '(', ')', '[', ']', '{', '}']);
        words.filter(|word| !word.is_empty() && !word.starts_with('@'))
    }

    /// The operation and its modifiers, as in `mul.rn.f32`.
    pub fn opcode(&self) -> &str {
        self.words().next().unwrap_or_default()
    }

    /// The operation alone, as in `mul`.
    pub fn operation(&self) -> &str {
        self.opcode().split('.').next().unwrap_or_default()
    }

    /// Its name, if it is a label.
    pub fn label(&self) -> Option<&str> {
        self.text.strip_suffix(':')
    }
}

/// A kernel, or a function that was not inlined.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its name in the module.
    pub name: String,
    /// Whether it is an entry point.
    pub is_kernel: bool,
    /// Whether a call to it can return. One that panics cannot.
    pub returns: bool,
    /// Its body.
    pub statements: Vec<Statement>,
}

/// A module.
#[derive(Clone, Debug)]
pub struct Module {
    /// Those that have a body.
    pub functions: Vec<Function>,
    /// The text, in which each instruction has a `.loc` directive that gives its own
    /// [`line`](Statement::line). ptxas passes those on, which ties each SASS instruction to its PTX.
    pub numbered: String,
}

impl Module {
    /// Reads `text`. `place` says what each of its `.loc` directives stands for, in order.
    pub fn parse(text: &str, mut place: impl FnMut(&str) -> Option<Place>) -> Self {
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:\.\w+\s+)?\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)").expect("it is valid")
        });
        let (mut functions, mut numbered) = (Vec::new(), String::new());
        let (mut open, mut depth, mut current) = (None::<Function>, 0, None);
        // A statement may go on for several lines, and no directive may come between them.
        let mut at_start = true;
        for (line, whole) in (1..).zip(text.lines()) {
            let code = whole.split("//").next().unwrap_or_default().trim();
            match code.split_whitespace().next() {
                Some(".loc") => current = place(whole),
                // The sections are the debugger's, and come after all the code.
                Some(".section") => break,
                None | Some(".file") => {}
                Some(_) => {
                    if let Some((_, [kind, name])) = HEADER.captures(code).map(|all| all.extract()) {
                        let (name, is_kernel) = (name.into(), kind == "entry");
                        (open, current) =
                            (Some(Function { name, is_kernel, returns: true, statements: Vec::new() }), None);
                    }
                    if let Some(function) = &mut open {
                        function.returns &= !code.contains(".noreturn");
                        if depth > 0 && is_statement(code) {
                            let text = code.split_whitespace().collect::<Vec<_>>().join(" ");
                            function.statements.push(Statement { line, text, place: current.clone() });
                            if at_start {
                                _ = writeln!(numbered, ".loc 1 {line} 0");
                            }
                        }
                        depth += code.matches('{').count();
                        depth -= code.matches('}').count().min(depth);
                        if depth == 0 && code.ends_with(['}', ';']) {
                            functions.extend(open.take().filter(|_| code.ends_with('}')));
                        }
                    }
                    at_start = code.ends_with([';', '{', '}', ':']);
                    _ = writeln!(numbered, "{code}");
                }
            }
        }
        Self { functions, numbered: numbered + ".file 1 \"module.ptx\"\n" }
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().filter(|function| function.is_kernel).map(|function| function.name.as_str())
    }

    /// The function with this name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// The function that a statement calls by name.
    pub fn callee(&self, statement: &Statement) -> Option<&Function> {
        statement.words().filter(|_| statement.operation() == "call").find_map(|word| self.function(word))
    }
}

/// Whether a line of a body is more than a declaration, a brace or a label for the debugger.
fn is_statement(code: &str) -> bool {
    !code.starts_with('.')
        && !["{", "}"].contains(&code)
        && !code.starts_with("$L__tmp")
        && !code.starts_with("$L__func")
}
