// `FormData` can give a part a type only by making it a file, and servers such as Spring need a
// JSON part that has its type and is no file.

export interface Part {
  name: string;
  content: string | File;
  type?: string;
}

/** Its `type` has the boundary. */
export function multipartOf(parts: Part[]): Blob {
  const boundary = crypto.randomUUID();
  const isFile = ({ content }: Part): number => Number(content instanceof File);
  // S3 and its kin ignore the fields that follow a file.
  const pieces = parts
    .toSorted((a, b) => isFile(a) - isFile(b))
    .flatMap((part) => [`--${boundary}\r\n${headersOf(part)}\r\n`, part.content, "\r\n"]);
  const type = `multipart/form-data; boundary=${boundary}`;
  return new Blob([...pieces, `--${boundary}--\r\n`], { type });
}

function headersOf({ name, content, type }: Part): string {
  const filename = content instanceof File ? `; filename=${quoted(content.name)}` : "";
  const disposition = `Content-Disposition: form-data; name=${quoted(name)}${filename}\r\n`;
  return type ? `${disposition}Content-Type: ${type}\r\n` : disposition;
}

function quoted(text: string): string {
  return `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
}
