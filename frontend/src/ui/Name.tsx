/** Names tend to differ at their ends, so a long one loses its start. */
export function Name({ text }: { text: string }) {
  return (
    <span class="name clip" title={text}>
      <bdi dir="ltr">{text}</bdi>
    </span>
  );
}
