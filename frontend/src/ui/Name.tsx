/** Names tend to differ at their ends, so a long one loses its start. */
export function Name({ text, title = text }: { text: string; title?: string }) {
  return (
    <span class="name clip" title={title}>
      <bdi dir="ltr">{text}</bdi>
    </span>
  );
}
