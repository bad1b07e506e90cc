import { useQuery } from "@tanstack/react-query";
import { CircleCheck, RefreshCw } from "lucide-react";
import { useDomain, useOverview } from "../../api/place";
import { request } from "../../api/request";
import { Button } from "../../components/Button";
import { Findings } from "../../components/Findings";
import { Empty } from "../../components/Notice";
import { Loaded } from "../../components/Outcome";
import { Card, Page } from "../../components/Page";
import { Upkeep } from "./Upkeep";

export function Doctor() {
  const { domain, scope } = useDomain();
  const remote = useOverview((overview) => overview.remote !== null);
  const query = useQuery({
    queryKey: [scope, "doctor"],
    queryFn: ({ signal }) => request(domain, { command: "doctor", with: { database: null } }, "findings", { signal }),
  });
  const again = (
    <Button look="primary" icon={RefreshCw} busy={query.isFetching} onClick={() => query.refetch()}>
      Check again
    </Button>
  );
  return (
    <Page
      title="Doctor"
      about="What could go wrong with this database, worst first. Checking changes nothing."
      actions={again}
    >
      <Card>
        <Loaded query={query} doing="Checking the database…">
          {(findings) =>
            findings.length > 0 ? (
              <Findings findings={findings} />
            ) : (
              <Empty tone="good" icon={CircleCheck} title="No problems">
                Every table of {domain} can sync as it is.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {!remote && <Upkeep />}
    </Page>
  );
}
