" The client types Ex commands, and reads what :Reply prints.
set runtimepath=$VIMRUNTIME packpath= encoding=utf-8 hidden nofsync nowritebackup
filetype plugin indent on
syntax on

" Without a name, the first buffer would be reused for the first file.
file replies

function Reply(value)
  buffer 1
  call setline(1, a:value)
  print
endfunction
command -nargs=1 Reply call Reply(<args>)

" Lists the changed lines in the file's variables, and the file in the quickfix list.
function Rename(file, old, new)
  execute 'edit' a:file
  let b:changes = []
  let pattern = '\<' .. a:old .. '\>'
  call cursor(1, 1)
  while search(pattern, 'W')
    call add(b:changes, #{line: line('.'), before: getline('.')})
    execute 'substitute/' .. pattern .. '/' .. a:new .. '/g'
  endwhile
  call setqflist([#{module: a:file, text: len(b:changes) .. ' lines changed'}], 'a')
  return len(b:changes)
endfunction

" Returns a hash of the changed lines in place of saving them, so that the project stays the same.
function Close(file)
  let buffer = bufnr('^' .. a:file .. '$')
  let lines = mapnew(getbufvar(buffer, 'changes'), {_, each -> getbufline(buffer, each.line)})
  execute 'bwipeout!' buffer
  return sha256(string(lines))
endfunction
