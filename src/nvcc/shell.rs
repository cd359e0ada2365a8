//! Cuts a line of shell into its simple commands. Nothing is run.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

/// Gives the value of a variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A command without its redirections.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    pub words: Vec<String>,
    /// The file after `<`.
    pub input: Option<String>,
    /// The first `$(command)` or unset `$VARIABLE` in it.
    pub unexpanded: Option<String>,
}

enum Token {
    Word(String),
    Operator(String),
    Unexpanded(String),
}

/// Those that run if all succeed, but for the later ones of a pipe.
pub fn split(line: &str, environment: Environment) -> Result<Vec<SimpleCommand>> {
    let text = line.replace("\r\n", "\n");
    let lexer = Lexer { rest: text.chars().peekable(), environment, tokens: Vec::new(), word: None };
    Ok(commands(lexer.tokens().with_context(|| format!("a quote is not closed in `{line}`"))?))
}

/// The same for words that have been through a shell, in which only a whole word is an operator.
pub fn group(words: &[String]) -> Vec<SimpleCommand> {
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(&&|\|\||\|&?|;|(?:\d|&)?>>?&?|<)(.*)").expect("a valid pattern"));
    let tokens = words.iter().flat_map(|word| match OPERATOR.captures(word) {
        Some(found) if found[2].is_empty() => vec![Token::Operator(word.clone())],
        Some(found) if found[1].contains('>') => vec![Token::Operator(found[1].into()), Token::Word(found[2].into())],
        _ => vec![Token::Word(word.clone())],
    });
    commands(tokens.collect())
}

fn commands(tokens: Vec<Token>) -> Vec<SimpleCommand> {
    let (mut found, mut command, mut is_left_out) = (Vec::new(), SimpleCommand::default(), false);
    let mut tokens = tokens.into_iter().chain([Token::Operator(";".into())]).peekable();
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) => command.words.push(word),
            Token::Unexpanded(text) => command.unexpanded = command.unexpanded.or(Some(text)),
            Token::Operator(operator) if operator.contains(['<', '>']) => {
                while tokens.next_if(|token| matches!(token, Token::Unexpanded(_))).is_some() {}
                if let Some(Token::Word(file)) = tokens.next_if(|token| matches!(token, Token::Word(_))) {
                    command.input = (operator == "<").then_some(file).or(command.input);
                }
            }
            Token::Operator(operator) => {
                let ended = std::mem::take(&mut command);
                let is_empty = ended.words.is_empty();
                found.extend((!is_left_out && !is_empty).then_some(ended));
                is_left_out = operator.starts_with('|') || is_left_out && is_empty;
            }
        }
    }
    found
}

struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    environment: Environment<'a>,
    tokens: Vec<Token>,
    word: Option<String>,
}

impl Lexer<'_> {
    /// `None` if a quote is not closed.
    fn tokens(mut self) -> Option<Vec<Token>> {
        while let Some(next) = self.rest.next() {
            match next {
                ' ' | '\t' | '\r' => self.end_word(),
                '#' if self.word.is_none() => drop(self.take_while(|next| next != '\n')),
                '~' if self.word.is_none() && self.rest.peek() == Some(&'/') => self.variable("HOME", true),
                '\\' => self.escape(),
                '\'' => {
                    let text = self.take_through('\'')?;
                    self.push(&text);
                }
                '"' => self.double_quoted()?,
                '$' | '`' => self.substitution(next, false)?,
                '<' | '>' => {
                    // Digits before it are the number of a stream.
                    self.word.take_if(|word| word.len() == 1 && word.parse::<u8>().is_ok());
                    self.operator(next, "<>&");
                }
                '&' | '|' => self.operator(next, "&|>"),
                ';' | '\n' | '(' | ')' => self.operator(next, ""),
                _ => self.word.get_or_insert_default().push(next),
            }
        }
        self.end_word();
        Some(self.tokens)
    }

    fn push(&mut self, text: &str) {
        self.word.get_or_insert_default().push_str(text);
    }

    fn end_word(&mut self) {
        self.tokens.extend(self.word.take().map(Token::Word));
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.rest.next_if(|next| wanted(*next))).collect()
    }

    fn take_through(&mut self, end: char) -> Option<String> {
        let text = self.take_while(|next| next != end);
        self.rest.next().map(|_| text)
    }

    fn operator(&mut self, first: char, others: &str) {
        self.end_word();
        let operator = format!("{first}{}", self.take_while(|next| others.contains(next)));
        self.tokens.push(Token::Operator(operator));
    }

    /// Pasting often leaves spaces after the backslash that continues a line.
    fn escape(&mut self) {
        if self.rest.clone().find(|next| *next != ' ') == Some('\n') {
            self.take_through('\n');
        } else if let Some(escaped) = self.rest.next() {
            self.word.get_or_insert_default().push(escaped);
        }
    }

    fn double_quoted(&mut self) -> Option<()> {
        self.push("");
        loop {
            match self.rest.next()? {
                '"' => return Some(()),
                '\\' if self.rest.peek().is_some_and(|next| "\"\\$`\n".contains(*next)) => self.escape(),
                next @ ('$' | '`') => self.substitution(next, true)?,
                next => self.word.get_or_insert_default().push(next),
            }
        }
    }

    fn substitution(&mut self, first: char, is_quoted: bool) -> Option<()> {
        let command = match (first, self.rest.peek()) {
            ('`', _) => format!("`{}`", self.take_through('`')?),
            (_, Some('(')) => format!("${})", self.take_through(')')?),
            (_, Some('{')) => {
                let name = self.take_through('}')?;
                self.variable(&name[1..], is_quoted);
                return Some(());
            }
            _ => {
                match self.take_while(|next| next.is_ascii_alphanumeric() || next == '_').as_str() {
                    "" => self.push("$"),
                    name => self.variable(name, is_quoted),
                }
                return Some(());
            }
        };
        self.leave_unexpanded(command);
        Some(())
    }

    fn variable(&mut self, name: &str, is_quoted: bool) {
        let Some(value) = (self.environment)(name) else { return self.leave_unexpanded(format!("${name}")) };
        let is_assigned = self.word.as_ref().is_some_and(|word| !word.starts_with('-') && word.contains('='));
        for next in value.chars() {
            match next.is_whitespace() && !is_quoted && !is_assigned {
                true => self.end_word(),
                false => self.word.get_or_insert_default().push(next),
            }
        }
    }

    fn leave_unexpanded(&mut self, text: String) {
        self.push(&text);
        self.tokens.push(Token::Unexpanded(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<SimpleCommand> {
        super::split(line, &|name| (name == "FLAGS").then(|| "-O2 -g".into())).unwrap()
    }

    fn shown(commands: Vec<SimpleCommand>) -> Vec<String> {
        commands.iter().map(|command| command.words.join("|")).collect()
    }

    #[test]
    fn a_line_is_cut_as_a_shell_cuts_it() {
        for (line, expected) in [
            ("cd a;cc 'b c' \"d\\\"\\n\" e\\ f ''", &["cd|a", "cc|b c|d\"\\n|e f|"][..]),
            ("(cd a&&cc -O2 b2>log 2>&1 c) || exit 1; ./b # no", &["cd|a", "cc|-O2|b2|c", "./b"]),
            ("cc a &>log |& tee -a x | (grep y)", &["cc|a"]),
            ("cc \\\r\n  a \\  \n b\nld", &["cc|a|b", "ld"]),
            ("cc $FLAGS \"${FLAGS}\" '$FLAGS' \\$FLAGS a#b $", &["cc|-O2|-g|-O2 -g|$FLAGS|$FLAGS|a#b|$"]),
        ] {
            assert_eq!(shown(split(line)), expected, "{line}");
        }
    }

    #[test]
    fn what_only_a_shell_can_expand_is_noted() {
        let commands = split("cc $(pkg-config a; b) x; cc `date`; cc -I$UNSET/a; cc >$LOG <in");
        let noted: Vec<_> = commands.iter().map(|command| command.unexpanded.as_deref()).collect();
        assert_eq!(noted, [Some("$(pkg-config a; b)"), Some("`date`"), Some("$UNSET"), None]);
        assert_eq!(commands[3].input.as_deref(), Some("in"));
    }

    #[test]
    fn words_that_a_shell_has_cut_keep_their_characters() {
        let words = ["cc", "-DA=a;b", "-DB=<c>", "$x", "2>&1", ">", "log", "|", "tee", "&&", "./a"].map(String::from);
        assert_eq!(shown(group(&words)), ["cc|-DA=a;b|-DB=<c>|$x", "./a"]);
    }
}
