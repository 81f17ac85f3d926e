//! The programs that only read, and the options with which they would write or run another.

use super::Call;

/// Whatever their arguments.
const HARMLESS: &str = "basename cat cd cmp comm cut df diff dirname du echo egrep false fgrep grep head id jq ls \
    md5sum nl od paste pwd readlink realpath rev seq sha1sum sha256sum stat tac tail tr true uname wc which whoami";

const FIND_ACTIONS: &str = "-delete -exec -execdir -fls -fprint -fprint0 -fprintf -ok -okdir";
const GIT_QUERIES: &str =
    "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status";
const GIT_HAZARDS: &str = "ext-diff filters help open-files-in-pager output show-signature textconv";
const GIT_LISTING: &str = "-a -l -r -v -vv --all --list --remotes --show-current --verbose";

/// The options of `grep` and `rg` whose value is the next word.
const SEARCH_VALUES: &str = "-A -B -C -M -T -e -f -g -j -m -t --after-context --before-context --color --context \
    --exclude --exclude-dir --file --glob --iglob --include --max-columns --max-count --max-depth --regexp --sort \
    --type --type-not";

/// What a read-only call is for.
#[derive(Debug, PartialEq)]
pub enum Purpose<'a> {
    Read(Vec<&'a str>),
    List(Option<&'a str>),
    Search {
        query: Option<&'a str>,
        path: Option<&'a str>,
    },
    Enter(&'a str),
    /// It only shapes or labels what others print.
    Format,
}

pub fn knows(program: &str) -> bool {
    is_in(HARMLESS, program) || guard(program).is_some()
}

pub fn is_read_only(call: &Call) -> bool {
    let Some((program, arguments)) = call.words.split_first() else { return false };
    is_in(HARMLESS, program) || (!call.may_gain_options && guard(program).is_some_and(|allows| allows(arguments)))
}

/// For a program that only reads with some arguments.
fn guard(program: &str) -> Option<fn(&[String]) -> bool> {
    Some(match program {
        "file" => |arguments| lacks(arguments, "CzZ", "compile uncompress uncompress-noreport"),
        "find" => |arguments| !arguments.iter().any(|argument| is_in(FIND_ACTIONS, argument)),
        "git" => is_git_query,
        "rg" => |arguments| lacks(arguments, "z", "hostname-bin pre search-zip"),
        "sed" => prints_lines,
        "sort" => |arguments| lacks(arguments, "o", "compress-program output"),
        "tree" => |arguments| lacks(arguments, "oR", ""),
        // Its second operand is where it writes, and a pattern could give it one.
        "uniq" => |arguments| arguments.iter().all(|it| it.len() > 1 && it.starts_with('-') && it != "--"),
        _ => return None,
    })
}

/// Short options may share a dash, and long ones may be cut short.
fn lacks(arguments: &[String], short: &str, long: &str) -> bool {
    !arguments.iter().any(|argument| match argument.strip_prefix("--") {
        Some(option) => {
            let name = option.split('=').next().unwrap_or_default();
            !name.is_empty() && long.split(' ').any(|hazard| hazard.starts_with(name))
        }
        None => argument.starts_with('-') && argument.contains(|letter| short.contains(letter)),
    })
}

fn is_git_query(mut arguments: &[String]) -> bool {
    while let [first, rest @ ..] = arguments {
        arguments = match &**first {
            "--no-pager" | "--no-optional-locks" => rest,
            "-C" if rest.first().is_some_and(|folder| !folder.contains(['*', '?', '['])) => &rest[1..],
            "branch" | "remote" | "tag" => return rest.iter().all(|option| is_in(GIT_LISTING, option)),
            query => return is_in(GIT_QUERIES, query) && lacks(rest, "O", GIT_HAZARDS),
        };
    }
    false
}

/// As in `sed -n 10,20p FILE`. Any other script of sed's might write or run something.
fn prints_lines(arguments: &[String]) -> bool {
    let is_line = |line: &str| line == "$" || line.parse::<u64>().is_ok();
    let prints = |command: &str| command.trim().strip_suffix('p').is_some_and(|lines| lines.split(',').all(is_line));
    matches!(arguments, [quiet, script, files @ ..]
        if quiet == "-n" && script.split(';').all(prints) && !files.iter().any(|file| file.starts_with('-')))
}

pub fn purpose<'a>(call: &'a Call) -> Option<Purpose<'a>> {
    let (program, arguments) = call.words.split_first()?;
    let read = |files: Vec<&'a str>| if files.is_empty() { Purpose::Format } else { Purpose::Read(files) };
    let value_of = |options| arguments.windows(2).find(|pair| is_in(options, &pair[0])).map(|pair| &*pair[1]);
    let first = |valued| operands(arguments, valued).first().copied();
    Some(match &**program {
        "cat" | "tac" => read(operands(arguments, "")),
        "head" | "tail" => read(operands(arguments, "-c -n --bytes --lines")),
        "nl" => read(operands(arguments, "-b -i -n -s -v -w")),
        "sed" => read(operands(arguments, "-n")),
        "ls" | "tree" => Purpose::List(first("-I -L -P")),
        "rg" if arguments.iter().any(|argument| argument == "--files") => Purpose::List(first(SEARCH_VALUES)),
        "rg" | "grep" | "egrep" | "fgrep" => {
            let mut operands = operands(arguments, SEARCH_VALUES).into_iter();
            match (value_of("-e --regexp").or_else(|| operands.next()), operands.next()) {
                (_, None) if call.is_piped => Purpose::Format,
                (query, path) => Purpose::Search { query, path },
            }
        }
        "find" => {
            let path = arguments.first().map(String::as_str).filter(|path| !path.starts_with(['-', '(', '!']));
            let query = value_of("-iname -ipath -name -path -regex");
            if query.is_some() { Purpose::Search { query, path } } else { Purpose::List(path) }
        }
        "cd" => Purpose::Enter(first("")?),
        "echo" | "true" => Purpose::Format,
        "cut" | "sort" | "tr" | "uniq" | "wc" if call.is_piped => Purpose::Format,
        _ => return None,
    })
}

/// The arguments that are neither options nor the values of the `valued` ones.
fn operands<'a>(arguments: &'a [String], valued: &str) -> Vec<&'a str> {
    let (mut found, mut rest) = (Vec::new(), arguments.iter().map(String::as_str));
    while let Some(argument) = rest.next() {
        match argument {
            "--" => found.extend(&mut rest),
            option if is_in(valued, option) => drop(rest.next()),
            option if option.starts_with('-') => {}
            operand => found.push(operand),
        }
    }
    found
}

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
