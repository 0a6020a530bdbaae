-- Evaluates, optimizes while typing, applies the best candidate and undoes it. Prints what it saw, as JSON.
-- Arguments: the prompt, what to type, and the seconds to wait for each step.
local prompt, typed, patience = arg[1], arg[2], tonumber(arg[3]) * 1000
local seen = { messages = {}, progress = {} }

local function wait(what, condition)
  assert(vim.wait(patience, condition, 20), "no " .. what .. " in " .. vim.inspect(seen))
end

local function told(text)
  wait(text, function()
    return table.concat(seen.messages):find(text, 1, true)
  end)
end

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n") .. "\n"
end

-- As `gra` does, with the menu answered by the first title that starts with `title`.
local function choose(title)
  local chosen = false
  vim.ui.select = function(items, _, on_choice)
    seen.menu = vim.tbl_map(function(item) return item.action.title end, items)
    chosen = vim.iter(items):find(function(item) return vim.startswith(item.action.title, title) end)
    on_choice(chosen)
  end
  vim.lsp.buf.code_action()
  wait(title, function() return chosen end)
end

vim.lsp.handlers["window/showMessage"] = function(_, params)
  table.insert(seen.messages, params.message)
end
vim.api.nvim_create_autocmd("LspProgress", {
  callback = function()
    table.insert(seen.progress, vim.api.nvim_eval_statusline(vim.o.statusline, { maxwidth = 300 }).str)
  end,
})

vim.cmd.edit(vim.fn.fnameescape(prompt))
wait("server", function() return vim.lsp.get_clients({ bufnr = 0 })[1] end)
seen.encoding = vim.lsp.get_clients({ bufnr = 0 })[1].offset_encoding

choose("Evaluate prompt")
told("on 20 examples")
local dataset = vim.fn.bufadd(vim.fs.dirname(prompt) .. "/val.jsonl")
wait("scores", function() return #vim.diagnostic.get(dataset) == 20 end)
seen.scored_lines = vim.tbl_map(function(diagnostic) return diagnostic.lnum end, vim.diagnostic.get(dataset))

choose("Optimize prompt")
vim.api.nvim_buf_set_lines(0, -1, -1, true, { typed })
told("Validation score")
seen.hover = vim.lsp.buf_request_sync(0, "textDocument/hover", {
  textDocument = vim.lsp.util.make_text_document_params(),
  position = { line = 0, character = 40 },
}, patience)[1].result.contents.value

-- A script gets no undo step between its changes unless it asks for one.
vim.o.undolevels = vim.o.undolevels
local before = text()
choose("Apply candidate")
wait("edit", function() return text() ~= before end)
seen.applied = text()
vim.cmd("silent undo")
seen.undone = text()
io.stdout:write(vim.json.encode(seen))
