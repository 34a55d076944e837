package io.github.mustermetrics.transport;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.api.transaction.CuratorOp;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.ClientCnxnSocketNIO;
import org.apache.zookeeper.ClientCnxnSocketNetty;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.common.X509Util;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Stat;

/**
 * Keeps the item in ZooKeeper. It watches that one znode, and checks it after each event, each
 * change of the connection and each of Sentinel's heartbeats. Only one thread uses it.
 */
final class Announcer {
    /** The least time between two checks, so that a stream of events cannot cause a busy loop. */
    private static final long PAUSE_MILLIS = 200;
    private static final long RETRY_MILLIS = 2000;
    private static final long RECHECK_MILLIS = 60_000;
    private static final String TLS_PROTOCOLS = "zookeeper.ssl.enabledProtocols";

    private final Settings settings;
    private final Item item;
    private final List<ACL> access;
    private final Watcher watcher = event -> Status.wake();

    /** The last session in which the item was ours. */
    private long heldIn;
    private String lastNews = "";

    Announcer(Settings settings, Item item) {
        this.settings = settings;
        this.item = item;
        // Muster's nodes also log in with the services' digest.
        access = settings.digest.isEmpty() ? ZooDefs.Ids.OPEN_ACL_UNSAFE : ZooDefs.Ids.CREATOR_ALL_ACL;
    }

    /** Returns once the process is stopping. Closing the session removes the item. */
    void run() throws InterruptedException {
        try (CuratorFramework client = newClient()) {
            client.getConnectionStateListenable().addListener((source, state) -> {
                Status.connected = state.isConnected();
                Status.wake();
            });
            client.start();
            Status.awaitWake(settings.sessionMillis);
            while (!Status.stopping) {
                Status.announced = check(client);
                Thread.sleep(PAUSE_MILLIS);
                long wait = Status.announced ? RECHECK_MILLIS : RETRY_MILLIS;
                Status.awaitWake(ThreadLocalRandom.current().nextLong(wait / 2, wait));
            }
        } finally {
            Status.announced = false;
        }
    }

    private CuratorFramework newClient() {
        // The host's system properties may be meant for a ZooKeeper client of its own.
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty(ZKClientConfig.ENABLE_CLIENT_SASL_KEY, "false");
        config.setProperty(ZKClientConfig.SECURE_CLIENT, String.valueOf(settings.tls));
        config.setProperty(ZKClientConfig.ZOOKEEPER_CLIENT_CNXN_SOCKET,
                (settings.tls ? ClientCnxnSocketNetty.class : ClientCnxnSocketNIO.class).getName());
        // The client would offer only its newest protocol, and ZooKeeper 3.8 speaks only TLS 1.2.
        String protocols = config.getProperty("zookeeper.ssl.protocol", X509Util.DEFAULT_PROTOCOL + ",TLSv1.2");
        config.setProperty(TLS_PROTOCOLS, config.getProperty(TLS_PROTOCOLS, protocols));
        CuratorFrameworkFactory.Builder builder = CuratorFrameworkFactory.builder()
                .connectString(settings.servers)
                .ensembleTracker(false) // the servers' own addresses may be out of our reach
                .zkClientConfig(config)
                .sessionTimeoutMs(settings.sessionMillis)
                .connectionTimeoutMs(settings.sessionMillis)
                .retryPolicy(new RetryNTimes(0, 0));
        if (!settings.digest.isEmpty()) {
            builder.authorization("digest", settings.digest.getBytes(StandardCharsets.UTF_8));
        }
        return builder.build();
    }

    /** Returns whether the item is ours now. */
    private boolean check(CuratorFramework client) {
        if (!client.getZookeeperClient().isConnected()) {
            return failed("no contact with ZooKeeper at " + settings.servers + (settings.tls ? " over TLS (-Djavax.net.debug=ssl shows a failed handshake)" : ""));
        }
        try {
            return hold(client);
        } catch (KeeperException.NoAuthException refused) {
            return failed("ZooKeeper refuses " + item.path + ": " + Settings.DIGEST + " must equal Muster's --zookeeper-service-digest");
        } catch (Exception failure) {
            return failed("cannot write " + item.path + ": " + failure);
        }
    }

    private boolean hold(CuratorFramework client) throws Exception {
        long session = client.getZookeeperClient().getZooKeeper().getSessionId();
        Stat stat = new Stat();
        byte[] data = null;
        try {
            data = client.getData().storingStatIn(stat).usingWatcher(watcher).forPath(item.path);
        } catch (KeeperException.NoNodeException missing) {
            stat = null;
        }
        long owner = stat == null ? 0 : stat.getEphemeralOwner();
        if (owner != 0 && owner != session && heldIn == session) {
            // If we took it back, the two processes would keep taking it from each other.
            return failed("another live process has taken " + item.path + ": give each its own address");
        }
        if (owner != session || !Arrays.equals(data, item.data)) {
            write(client, stat);
            Status.wake(); // to set the watch
        }
        heldIn = session;
        if (isNews("announced in session " + session)) {
            Log.info("announced as " + item.path);
        }
        return true;
    }

    /** Replaces an earlier session's item, or a heartbeat's, in one step, so that the machine is never seen to leave. */
    private void write(CuratorFramework client, Stat old) throws Exception {
        List<CuratorOp> steps = new ArrayList<>();
        if (old != null) {
            steps.add(client.transactionOp().delete().withVersion(old.getVersion()).forPath(item.path));
        }
        steps.add(client.transactionOp().create().withMode(CreateMode.EPHEMERAL).withACL(access).forPath(item.path, item.data));
        try {
            client.transaction().forOperations(steps);
        } catch (KeeperException.NoNodeException missing) {
            if (old != null) {
                throw missing;
            }
            createParents(client);
            client.transaction().forOperations(steps);
        }
    }

    /** Curator's creatingParentsIfNeeded would read each parent first, which Muster's access lists forbid. */
    private void createParents(CuratorFramework client) throws Exception {
        for (int slash = item.path.indexOf('/', 1); slash > 0; slash = item.path.indexOf('/', slash + 1)) {
            try {
                client.create().withACL(access).forPath(item.path.substring(0, slash), new byte[0]);
            } catch (KeeperException.NodeExistsException | KeeperException.NoAuthException theirs) {
                // If it is missing after all, the next create says so.
            }
        }
    }

    private boolean failed(String why) {
        if (isNews(why)) {
            Log.warn(why + "; trying on");
        }
        return false;
    }

    private boolean isNews(String news) {
        boolean fresh = !news.equals(lastNews);
        lastNews = news;
        return fresh;
    }
}
