import { useOverview } from "../../api/place";
import { Page } from "../../components/Page";
import { Administrators } from "./Administrators";
import { Servers } from "./Servers";

export function Remote() {
  const serves = useOverview(({ settings, remote }) => remote === null && Boolean(settings?.listen));
  return (
    <Page title="Remote" about="Manage a server from another machine, over the port that its branches use.">
      <Servers />
      {serves && <Administrators />}
    </Page>
  );
}
