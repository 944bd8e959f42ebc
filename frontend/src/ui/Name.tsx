/** A name that is truncated at its start, because names usually differ at their ends. */
export function Name({ text, title = text }: { text: string; title?: string }) {
  return (
    <span class="name clip" title={title}>
      <bdi dir="ltr">{text}</bdi>
    </span>
  );
}
