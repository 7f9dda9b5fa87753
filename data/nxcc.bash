# shellcheck shell=bash
# Bash completion. nxcc itself supplies the candidates, so plugin commands are completed too.

_nxcc() {
    local line=${COMP_LINE:0:COMP_POINT} words kind candidate prefix=
    # COMP_WORDS would split --flag=value into three words. The appended x preserves an empty last word.
    # shellcheck disable=SC2162
    read -a words <<<"${line}x"
    local partial=${words[-1]%x}
    unset 'words[-1]'
    [[ $partial == -*=* && $COMP_WORDBREAKS != *=* ]] && prefix=${partial%%=*}=

    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r candidate _; do
            # Bash inserts a candidate unquoted, and a plugin's may contain shell metacharacters.
            printf -v candidate %q "$candidate"
            COMPREPLY+=("$prefix$candidate")
        done
    } < <("${1/#\~\//$HOME/}" --complete="$partial" -- "${words[@]:1}" 2>/dev/null)
    if [[ $kind == files ]]; then
        compopt -o default 2>/dev/null
    fi
    return 0
}

complete -F _nxcc nxcc
