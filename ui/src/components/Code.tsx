import { Check, Copy } from "lucide-react";
import { useTask } from "../api/task";
import type { Invited } from "../bindings";
import { time } from "../words";
import { Button } from "./Button";
import { Actions } from "./Dialog";
import { TextArea } from "./Field";

/** An invitation, shown this once. */
export function Code({ invited, onClose }: { invited: Invited; onClose: () => void }) {
  const copy = useTask<boolean>();
  return (
    <>
      <TextArea
        label="Invitation code"
        rows={3}
        readOnly
        value={invited.code}
        onChange={() => {}}
        onFocus={(event) => event.target.select()}
        hint={`It works once, until ${time(invited.expires)}, and leads to ${invited.address}. Send it privately.`}
        error={copy.failure && "The clipboard is not available. Select the code and copy it by hand."}
      />
      <Actions>
        <Button onClick={onClose}>Close</Button>
        <Button
          look="primary"
          icon={copy.data ? Check : Copy}
          onClick={() => copy.run(() => navigator.clipboard.writeText(invited.code).then(() => true))}
        >
          {copy.data ? "Copied" : "Copy"}
        </Button>
      </Actions>
    </>
  );
}
