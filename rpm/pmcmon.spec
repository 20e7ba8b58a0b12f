Name:           pmcmon
Version:        0.1.0
Release:        1%{?dist}
Summary:        Always-on monitor of CPU performance counters
# pmcctl is linked statically with the demanglers of libiberty, whose licences come with binutils.
License:        MIT
Group:          System/Monitoring
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel
BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  libpfm-devel
BuildRequires:  make
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libcap)
BuildRequires:  pkgconfig(libcjson)
BuildRequires:  pkgconfig(libdeflate)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libevent_core)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libssl)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  scdoc
BuildRequires:  systemd-rpm-macros

# These are loaded on demand, where rpm cannot see them.
Requires:       (libbpf.so.1()(64bit) or libbpf.so.0()(64bit))
Requires:       libdw.so.1()(64bit)
Requires:       libncursesw.so.6()(64bit)
Requires:       libpfm.so.4()(64bit)
Requires:       libseccomp.so.2()(64bit)
Requires:       libsqlite3.so.0()(64bit)
Requires:       libssl.so.3()(64bit)
Requires:       libzstd.so.1()(64bit)
Requires(post): systemd
Requires(preun): systemd
Requires(postun): findutils
Requires(postun): systemd
Recommends:     /usr/bin/curl
Recommends:     tar
Recommends:     xz
Suggests:       libdebuginfod.so.1()(64bit)
Suggests:       perf

%description
pmcmond keeps Linux perf counters running on every CPU, sums them for each
package, and serves the totals, rates and derived metrics on a Unix socket and
to Prometheus. It takes perf's event syntax, and its totals never fall through
multiplexing, CPU hotplug, suspend or a reload.

pmcctl shows the readings as tables, JSON, CSV or a full-screen view, and lends
the hardware counters to profilers.

%prep
%autosetup

%build
%set_build_flags
%make_build all manuals

%install
%make_install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{_unitdir} \
    ZSHDIR=%{_datadir}/zsh/site-functions
install -d %{buildroot}%{_sysconfdir}/pmcmon/pmcmond.conf.d

%check
# The tests count on every CPU, which needs root.
build/pmcmond --config conf/pmcmond.conf --plan >/dev/null

# The scriptlets use none of systemd's macros, so that they are the same wherever this is built.
%post
systemd-sysusers pmcmon.conf || :
if [ $1 -eq 1 ]; then
    systemctl --no-reload preset pmcmond.service pmcmond.socket || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
if [ $1 -eq 0 ]; then
    systemctl --no-reload disable pmcmond.service pmcmond.socket pmcmond-metrics.socket || :
    if [ -d /run/systemd/system ]; then
        systemctl stop pmcmond.socket pmcmond-metrics.socket pmcmond.service || :
    fi
fi

%postun
if [ $1 -eq 0 ]; then
    # A named lease would otherwise pause the counters of a later installation.
    find /run/pmcmon %{_datadir}/pmcmon/events/installed -delete 2>/dev/null || :
    rmdir %{_datadir}/pmcmon/events %{_datadir}/pmcmon 2>/dev/null || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ $1 -ge 1 ]; then
        systemctl try-restart pmcmond.service || :
    fi
fi

%files
%license LICENSE
%doc CHANGELOG.md README.md docs/*.md
%dir %{_sysconfdir}/pmcmon
%dir %{_sysconfdir}/pmcmon/pmcmond.conf.d
%config(noreplace) %{_sysconfdir}/pmcmon/pmcmond.conf
%{_bindir}/pmcctl
%{_prefix}/sbin/pmcmond
%{_unitdir}/pmcmond.service
%{_unitdir}/pmcmond.socket
%{_unitdir}/pmcmond-metrics.socket
%{_sysusersdir}/pmcmon.conf
%{_datadir}/pmcmon
%{_datadir}/bash-completion
%{_datadir}/zsh
%{_mandir}/man1/pmcctl.1*
%{_mandir}/man5/pmcmond.conf.5*
%{_mandir}/man8/pmcmond.8*

%changelog
* Sat Jan 02 2027 Pmcmon maintainers <maintainers@users.noreply.pmcmon.example> - 0.1.0-1
- First version.
