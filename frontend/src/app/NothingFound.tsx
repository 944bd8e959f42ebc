import type { RunList } from "../api/types";
import { reload } from "../catalog/useCatalog";
import { Button } from "../ui/Button";

const HOW_TO_SAVE = `# TensorFlow
checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
manager = tf.train.CheckpointManager(checkpoint, f"{logdir}/my_run", max_to_keep=10)
manager.save(checkpoint_number=step)

# PyTorch
import os
os.makedirs(f"{logdir}/my_run", exist_ok=True)
torch.save(model.state_dict(), f"{logdir}/my_run/model-{step}.pt")`;

export function NothingFound({ catalog: { places, warnings } }: { catalog: RunList }) {
  return (
    <main class="nothing-found">
      <h1>No checkpoints were found</h1>
      <p>The search covered these places and the folders in them:</p>
      <ul>
        {places.map((place) => (
          <li key={place}>
            <code>{place}</code>
          </li>
        ))}
      </ul>
      {warnings.map((warning) => (
        <p key={warning} class="field-error">
          {warning}
        </p>
      ))}
      <p>
        Checkpoints of TensorFlow, Keras, PyTorch and JAX are found, as are safetensors, GGUF and{" "}
        <code>.npz</code> files. To save one from a training loop:
      </p>
      <pre>{HOW_TO_SAVE}</pre>
      <p>
        If your checkpoints lie outside the log directory, start TensorBoard with{" "}
        <code>--checkpoints_dir DIR</code>.
      </p>
      <Button onClick={reload}>Look again</Button>
    </main>
  );
}
