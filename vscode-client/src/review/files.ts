/** The right side of a diff, in memory. It is a writable file because VS Code offers Revert Block on no other kind. */

import {
  Disposable,
  EventEmitter,
  type FileChangeEvent,
  type FileStat,
  FileSystemError,
  type FileSystemProvider,
  FileType,
  type Uri,
} from "vscode";

/** Also the suffix and the language of these files. The language's default settings make the diff inline. */
export const SCHEME = "gepa-candidate";

export class CandidateFiles implements FileSystemProvider {
  private readonly files = new Map<string, { data: Uint8Array; mtime: number }>();
  private clock = 0;
  readonly onDidChangeFile = new EventEmitter<FileChangeEvent[]>().event;

  stat(uri: Uri): FileStat {
    const { data, mtime } = this.file(uri);
    return { type: FileType.File, ctime: 0, mtime, size: data.length };
  }

  readFile(uri: Uri): Uint8Array {
    return this.file(uri).data;
  }

  writeFile(uri: Uri, data: Uint8Array): void {
    this.files.set(uri.toString(), { data, mtime: ++this.clock });
  }

  delete(uri: Uri): void {
    this.files.delete(uri.toString());
  }

  watch(): Disposable {
    return Disposable.from();
  }

  readDirectory(): [] {
    return [];
  }

  createDirectory(uri: Uri): never {
    throw FileSystemError.NoPermissions(uri);
  }

  rename(uri: Uri): never {
    throw FileSystemError.NoPermissions(uri);
  }

  private file(uri: Uri): { data: Uint8Array; mtime: number } {
    const file = this.files.get(uri.toString());
    if (!file) throw FileSystemError.FileNotFound(uri);
    return file;
  }
}
