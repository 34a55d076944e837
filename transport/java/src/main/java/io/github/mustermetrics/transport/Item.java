package io.github.mustermetrics.transport;

import com.alibaba.csp.sentinel.Constants;
import com.alibaba.csp.sentinel.command.CommandCenterProvider;
import com.alibaba.csp.sentinel.config.SentinelConfig;
import com.alibaba.csp.sentinel.transport.config.TransportConfig;
import com.alibaba.csp.sentinel.util.AppNameUtil;
import com.alibaba.csp.sentinel.util.HostNameUtil;
import com.alibaba.fastjson.JSON;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;

/** This process as Muster sees it. It has the same values as the HTTP heartbeat, so that both name the same machine. */
final class Item {
    private static final long PORT_POLL_MILLIS = 100;
    private static final int POLLS_BEFORE_WARNING = 300;

    final String path;
    final byte[] data;

    private Item(String root, int port) throws UnsupportedEncodingException {
        String app = AppNameUtil.getAppName();
        String ip = TransportConfig.getHeartbeatClientIp();
        if (ip == null || !ip.matches("[\\d.]+|[\\p{XDigit}.]*:[\\p{XDigit}:.]+")) {
            throw new IllegalArgumentException("set " + TransportConfig.HEARTBEAT_CLIENT_IP + " to an IP address; it is " + ip);
        }
        Map<String, Object> machine = new LinkedHashMap<>();
        machine.put("app", app);
        machine.put("appType", SentinelConfig.getAppType());
        machine.put("ip", ip);
        machine.put("port", port);
        machine.put("hostname", HostNameUtil.getHostName());
        machine.put("version", Constants.SENTINEL_VERSION);
        data = JSON.toJSONString(machine).getBytes(StandardCharsets.UTF_8);
        path = "/" + root + "/transport/instances/" + escape(app) + "@" + (ip.contains(":") ? "[" + ip + "]" : ip) + ":" + port;
    }

    /** Blocks until the command centre listens. It takes a later port if its own is taken. */
    static Item awaitCommandPort(String root) throws InterruptedException, UnsupportedEncodingException {
        for (long polls = 0; commandPort() <= 0; polls++) {
            if (polls == POLLS_BEFORE_WARNING) {
                Log.warn("still waiting for the command port to open: is sentinel-transport-simple-http on the class path?");
            }
            Thread.sleep(PORT_POLL_MILLIS);
        }
        return new Item(root, commandPort());
    }

    private static int commandPort() {
        // The spring-mvc command centre opens no port of its own and reports none, so use the configured port.
        Object centre = CommandCenterProvider.getCommandCenter();
        if (centre != null && centre.getClass().getSimpleName().startsWith("SpringMvc") && TransportConfig.getPort() != null) {
            return Integer.parseInt(TransportConfig.getPort().trim());
        }
        return TransportConfig.getRuntimePort();
    }

    /** Percent-encodes each byte other than ASCII letters, digits and "-_.~". */
    private static String escape(String text) throws UnsupportedEncodingException {
        if (text.equals(".") || text.equals("..")) {
            return text.replace(".", "%2E");
        }
        return URLEncoder.encode(text, "UTF-8").replace("+", "%20").replace("*", "%2A").replace("%7E", "~");
    }
}
